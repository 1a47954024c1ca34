"""The Neural Responding Machine (Shang et al. 2015). The hybrid starts from the other two."""

from dataclasses import replace

from caifeng.models.folder import ModelFolder
from caifeng.models.inference.decoding import BEAM
from caifeng.models.systems.system import System, count_missing, given_or_trained, one_network
from caifeng.models.train.job import TrainingJob

WIDE_BEAM = replace(BEAM, candidates=10)


def train_hybrid(job: TrainingJob) -> ModelFolder:
    if job.start and job.start.architecture == "nrm-hyb" and not job.given:
        return job.fit(job.tasks(), "nrm-hyb")
    share = 1 / (1 + count_missing(job, HYBRID))
    whole, local = given_or_trained(job, GLOBAL, share), given_or_trained(job, LOCAL, share)
    weights = whole.weights()
    inherited = {name.replace("encoder", "whole"): weights[name] for name in weights if "encoder" in name}
    inherited["whole_embedding"] = weights["embedding"]
    history = whole.history + [entry for entry in local.history if entry not in whole.history]
    tuning = replace(job.part("nrm-hyb", share), start=replace(local, history=history))
    return tuning.fit(job.tasks(), "nrm-hyb", lambda first: inherited)


GLOBAL = one_network("nrm-glo", "nrm-glo", decoding=WIDE_BEAM)
LOCAL = one_network("nrm-loc", "nrm-loc", decoding=WIDE_BEAM)
HYBRID = System(
    name="nrm-hyb",
    train=train_hybrid,
    decoding=WIDE_BEAM,
    needs=("nrm-glo", "nrm-loc"),
    rounds=True,
)
