"""What users ask of any model: estimates, intervals, p-values, plans and risk."""
