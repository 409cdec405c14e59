"""The experiments of Gil-Gonzalez et al. 2021 (RCDNN) and of Kumar & Narayanan 2014."""
