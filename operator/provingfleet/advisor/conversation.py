"""The rounds of one run. In each, the model asks for actions and is sent their results."""

from provingfleet.advisor import prompts
from provingfleet.advisor.actions import ActionError, parse
from provingfleet.advisor.briefing import Row, render
from provingfleet.advisor.dialects import MAX_CALLS, Dialect
from provingfleet.advisor.executor import ToolExecutor
from provingfleet.advisor.meter import Meter
from provingfleet.api.text import one_line
from provingfleet.clients.llm import Json, Reply, ToolCall

MAX_ROUNDS = 5


class Conversation:
    def __init__(
        self, meter: Meter, executor: ToolExecutor, dialect: Dialect, briefing: Row
    ) -> None:
        self.rounds = 0
        self.errors = 0
        """How many replies and tool calls were rejected as malformed or not allowed."""
        self.summary = ""
        self._meter = meter
        self._executor = executor
        self._dialect = dialect
        executor.fact_check.shown(briefing)
        limits = f"You have {MAX_ROUNDS} replies, each of at most {MAX_CALLS} actions."
        system = f"{prompts.ADVISOR}\n\n{limits} {dialect.instructions(executor.offered)}"
        self._messages: list[Json] = [
            {"role": "system", "content": system},
            {"role": "user", "content": render(briefing)},
        ]

    async def run(self) -> bool:
        """Whether the model finished within its rounds."""
        while self.rounds < MAX_ROUNDS:
            if self.rounds:
                await self._executor.check_enabled()
            self.rounds += 1
            question = self._dialect.question(
                self._messages, self._executor.offered, self._meter.reply_tokens
            )
            reply = await self._meter.ask(question)
            try:
                calls = self._calls(reply)
            except ActionError as error:
                # Some chat templates insist that the two sides take turns.
                self._messages.append({"role": "assistant", "content": "(discarded)"})
                self._messages.append({"role": "user", "content": render(self._error(error))})
                continue
            if not calls:
                return True
            results = [await self._execute(each) for each in calls]
            self._messages += self._dialect.record(calls, results)
        return False

    def _calls(self, reply: Reply) -> list[ToolCall]:
        if reply.truncated:
            raise ActionError("Your reply was cut off, so nothing in it was done. Be brief.")
        if not (reply.calls or reply.text.strip()):
            raise ActionError("Your reply was empty. Act, or say that you are done.")
        calls, remarks = self._dialect.read(reply)
        if len(calls) > MAX_CALLS:
            raise ActionError(f"Nothing was done: ask for at most {MAX_CALLS} actions at a time.")
        self.summary = one_line(remarks, 300)
        return list(calls)

    async def _execute(self, call: ToolCall) -> Row:
        try:
            action = parse(call.name, call.arguments, self._executor.offered)
            result = await self._executor.execute(action)
        except ActionError as error:
            return self._error(error)
        self._executor.fact_check.shown(result)
        return result

    def _error(self, error: ActionError) -> Row:
        self.errors += 1
        return {"error": str(error)}
