"""Follows objects through a video, and counts them."""
