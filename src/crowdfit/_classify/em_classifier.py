from crowdfit._learn.em_classifier import EMClassifier as EMClassifier
