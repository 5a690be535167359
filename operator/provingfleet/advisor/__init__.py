"""The LLM advisor. It reads the resources, creates Diagnoses and Proposals, and does no more."""

from provingfleet.advisor.loop import Advisor
from provingfleet.advisor.runs import Ending, Run
from provingfleet.advisor.settings import AdvisorSettings

__all__ = ["Advisor", "AdvisorSettings", "Ending", "Run"]
