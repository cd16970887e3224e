"""Fitted models as inference sees them. model.py has the protocol that all of them follow."""
