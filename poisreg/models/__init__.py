"""Fitted models as the statistics see them: one small protocol, with refitting."""
