from .data.transforms import Transform as Transform
from .data.transforms import choose_transform as choose_transform
from .data.transforms import choose_transforms as choose_transforms
from .data.transforms import transform as transform
from .mixture.errors import InputError as InputError
from .mixture.fitted import Fit as Fit
from .mixture.fitting import fit as fit
from .mixture.model import Mixture as Mixture
