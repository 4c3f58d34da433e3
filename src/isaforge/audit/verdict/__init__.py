"""Telling the features that one binary requires from those that it dispatches on."""
