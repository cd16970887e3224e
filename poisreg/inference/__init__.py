"""Errors, tests, intervals and predictions: functions from a fitted model to plain data."""
