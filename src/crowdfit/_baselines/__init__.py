"""The methods that Gil-Gonzalez et al. 2021 compare RCDNN with, in their Table 3."""
