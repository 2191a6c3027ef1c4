import pandas as pd
def as_trials(t):
    for c in ['session','task','run']:
        if c not in t: t=t.assign(**{c:'n/a'})
    return t
