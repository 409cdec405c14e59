from crowdfit._learn.stacking import Pool as Pool
