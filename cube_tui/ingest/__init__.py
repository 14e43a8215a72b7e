"""This package finds files, reads them and puts their rows into the store, either once or while watching."""
