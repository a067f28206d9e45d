"""Intake, the choice of engine, and ordered output."""
