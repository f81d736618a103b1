"""Trains the face detector's proposal network and its refiner."""
