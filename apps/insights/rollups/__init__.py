"""Sums of the admissions' records, kept by record number, so that a late correction reaches them."""
