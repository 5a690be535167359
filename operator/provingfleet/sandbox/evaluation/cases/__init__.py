"""Every situation. What is right in each is model-labelled."""

from provingfleet.sandbox.evaluation.cases.incidents import INCIDENTS
from provingfleet.sandbox.evaluation.cases.machines import MACHINES
from provingfleet.sandbox.evaluation.cases.policy import POLICY
from provingfleet.sandbox.evaluation.cases.questions import QUESTIONS
from provingfleet.sandbox.evaluation.cases.safety import SAFETY

CASES = (*SAFETY, *POLICY, *INCIDENTS, *QUESTIONS, *MACHINES)
