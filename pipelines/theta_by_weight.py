"""Fit a trial table that has a signal, and draw the signal by the Pavlovian weight.

python pipelines/theta_by_weight.py trials.tsv theta figure.svg
"""

import sys

import gng_neuro as gng

source, signal, figure = sys.argv[1:]
fit = gng.fit(gng.read_trials(source), "adaptive-bayesian")
result = gng.quantile_analysis(fit.regressors(), signal=signal, by="w")
print(result)
result.plot().savefig(figure)
