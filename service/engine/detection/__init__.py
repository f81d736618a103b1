"""Detection: find the faces in a photo and choose its subject."""
