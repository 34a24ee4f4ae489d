"""Batch correction: move a sample onto another whose clusters may have other shares."""
