"""Measure a real line: plan the steps, change settings reversibly, and store trials.

Nothing here imports numpy or starts a thread, so measuring stays light on a small machine.
"""
