from crowdfit._annotators.calibration import Calibration

Pool = Calibration
