from .eeg.theta import extract_theta as extract_theta
from .errors import InputError as InputError
from .fitting.comparison import compare as compare
from .fitting.fit import evaluate as evaluate
from .fitting.fit import fit as fit
from .fitting.result import Fit as Fit
from .fmri.responses import extract_responses as extract_responses
from .models.catalog import get_model as get_model
from .models.declaration import Model as Model
from .models.declaration import Parameter as Parameter
from .models.declaration import Rule as Rule
from .models.simulation import simulate as simulate
from .stats.quantiles import quantile_analysis as quantile_analysis
from .trials.designs import Design as Design
from .workflows.demo import demo as demo
from .workflows.fit import fit_study as fit_study
from .workflows.quantiles import quantile_study as quantile_study
from .workflows.reading import read_trials as read_trials
from .workflows.replicate.papers import replicate as replicate
from .workflows.run import run as run
from .workflows.settings import load_settings as load_settings

__version__: str
