"""The module paths by which skops and pickle files of the first release name their classes."""
