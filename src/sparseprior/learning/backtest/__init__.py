"""A backtest: our estimates against the pool and each group alone, on rows that none has seen."""
