"""Turns results into text, pages and files. Knows exhibit shapes, never check ids."""
