"""One run's calls to the model, each charged to the day's budget."""

import json
from collections import Counter

from provingfleet.advisor.budget import Budget
from provingfleet.clients.llm import Llm, LlmError, Question, Reply, UnreadableReplyError, Usage

# Prose has about four bytes a token, but JSON that is full of numbers has fewer.
_BYTES_PER_TOKEN = 2


class Meter:
    def __init__(self, llm: Llm, budget: Budget, reply_tokens: int) -> None:
        self.model = llm.model
        self.budget = budget
        self.reply_tokens = reply_tokens
        self.tokens: Counter[str] = Counter()
        """`prompt` and `completion` as the server reported them, and `estimated` for the rest."""
        self._llm = llm

    async def ask(self, question: Question) -> Reply:
        sent = json.dumps([question.messages, question.tools], ensure_ascii=False)
        most = len(sent.encode()) // _BYTES_PER_TOKEN + question.max_tokens
        day = self.budget.reserve(most)
        usage = None  # A call that is cut off or not counted keeps its whole reservation.
        try:
            reply = await self._llm.ask(question)
            usage = reply.usage
            return reply
        except LlmError as error:
            usage = None if isinstance(error, UnreadableReplyError) else Usage(0, 0)
            raise
        finally:
            if usage is None:
                self.tokens["estimated"] += most
            else:
                self.tokens.update(prompt=usage.prompt, completion=usage.completion)
                self.budget.correct(day, usage.prompt + usage.completion - most)
