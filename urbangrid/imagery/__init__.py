"""Satellite chips and street images: how they are cut, chosen, filtered, scored and listed."""
