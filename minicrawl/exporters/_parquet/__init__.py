"""Parquet files, written with pyarrow."""
