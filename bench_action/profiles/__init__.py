"""Untimed extras that say why: profiles, instruction counts and the device's health."""
