from crowdfit._learn.kernel_ridge import KernelRidge as KernelRidge
