"""What the columns of the quantile tables mean."""

from gng_neuro.trials.schema import COLUMNS

QUANTILE_COLUMNS = COLUMNS | {
    "analysis": "Name of the analysis, and of its figure.",
    "signal": "The column that was averaged.",
    "by": "The regressor that was binned.",
    "condition": "Correct action and valence of the cue.",
    "bin": "Quantile bin of the regressor; 1 is the lowest.",
    "mean": "Mean signal in the bin; z-scored within participant and session, except for the Go bias.",
    "n_trials": "Trials in the bin.",
    "sem": "Within-participant standard error (Cousineau-Morey).",
    "test": "The contrast. A split's is its second level minus its first: NoGo - Go, win - avoid.",
    "estimate": "Mean contrast over participants; slopes are per SD of the regressor.",
    "lower": "Lower end of the estimate's 95% interval, which does not allow for drift.",
    "upper": "Upper end of that interval.",
    "dz": "Cohen's dz: the estimate over its SD between participants.",
    "t": "One-sample t statistic.",
    "df": "Degrees of freedom.",
    "n": "Participants.",
    "p_uncontrolled": "Two-sided p of the t-test, which drift shared by participants can fool.",
    "p": "Two-sided p against pairings with other participants' regressors; the t-test's for split effects.",
    "null_mean": "Mean estimate under those pairings: what the common time course gives.",
    "null_lower": "2.5th percentile under those pairings.",
    "null_upper": "97.5th percentile under those pairings.",
    "left_out": "Participants left out of the test for an empty bin or a constant regressor.",
}
