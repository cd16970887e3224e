"""The model matrix X = ZT, which is never formed, and its products.

Z has the numeric columns, and an indicator column for each cell of the factors. It is stored as numbers and
integer codes, in blocks of rows. T holds the contrasts. X'WX is then T'(Z'WZ)T, and Z'WZ is mostly sums by code.
"""
