"""Readers for labelled photo data sets: directory layouts, CSV rosters and evaluation protocols."""
