"""The prediction of settings: `suggest`, and the studies that train its predictors."""
