"""Merges speech and typed lines into one stream of requests, and lets either stop the arm."""

import threading
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Protocol

from edge_vla_common.errors import InputError
from edge_vla_reasoning.interpreters.request_kind import classify, read_request
from edge_vla_tools.chat.terminal import Said, is_quit
from edge_vla_tools.output import note

if TYPE_CHECKING:
    from edge_vla_tools.speech.audio import Samples
    from edge_vla_tools.speech.transcriber import Transcriber

_SAME_SENTENCE_S = 3.0  # Speech after a shorter pause may continue the sentence before it.


class Interruptible(Protocol):
    """A stack whose running call is cancelled when the flag is set."""

    is_interrupted: bool


class Listener:
    """Listens and reads in two threads of its own, also while a request is served."""

    def __init__(self, stack: Interruptible) -> None:
        self._stack = stack
        self._waiting: list[Said | BaseException | None] = []  # None ends the chat.
        self._changed = threading.Condition()
        self._is_serving = False

    def requests(
        self, speech: Iterable[tuple[Said, float]], lines: Iterable[str]
    ) -> Iterator[Said]:
        """Yield requests until the user quits or the speech ends. The lines may end earlier.

        ``speech`` gives each utterance with the pause before it, in seconds.
        """
        threading.Thread(target=self._listen, args=[speech], daemon=True).start()
        threading.Thread(target=self._read, args=[lines], daemon=True).start()
        while True:
            with self._changed:
                self._is_serving = False
                try:
                    self._changed.wait_for(lambda: self._waiting)
                except KeyboardInterrupt:
                    return
                said = self._waiting.pop(0)
                self._is_serving, self._stack.is_interrupted = True, False
            if isinstance(said, BaseException):
                raise said
            if said is None or (is_quit(said.text) and not said.doubt):
                return
            yield said

    def _read(self, lines: Iterable[str]) -> None:
        for line in filter(None, map(str.strip, lines)):
            if read_request(line).is_stop:
                self._stop(Said(line))
            else:
                self._add(Said(line))

    def _listen(self, speech: Iterable[tuple[Said, float]]) -> None:
        try:
            for said, pause_s in speech:
                self._hear(said, continues=pause_s < _SAME_SENTENCE_S)
        except Exception as error:
            self._stop(Said("stop"), only_if_busy=True)  # A spoken stop would go unheard.
            self._add(error)
        else:
            self._add(None)

    def _hear(self, said: Said, *, continues: bool) -> None:
        note(f'heard: "{said.text}"')
        request = read_request(said.text)
        with self._changed:
            is_busy = self._is_serving or bool(self._waiting)
            if request.is_stop:
                self._stop(Said(said.text))  # Even if it is in doubt.
            elif is_busy and (request.objects or continues):
                note("That may change the running request, so I stop. Say all of it again.")
                self._stop(Said("stop"))
            elif is_busy:
                note("I am busy, so I ignore that. Say it again afterwards.")
            elif continues and not said.doubt and classify(said.text).is_order:
                self._add(Said(said.text, "it may continue what you said just before"))
            else:
                self._add(said)

    def _stop(self, said: Said, *, only_if_busy: bool = False) -> None:
        """Cancel the running request, and replace the waiting ones with a stop."""
        with self._changed:
            if self._is_serving or not only_if_busy:
                self._stack.is_interrupted = True
                self._waiting[:] = [said, *(e for e in self._waiting if not isinstance(e, Said))]
                self._changed.notify()

    def _add(self, item: Said | BaseException | None) -> None:
        with self._changed:
            self._waiting.append(item)
            self._changed.notify()


def transcribed(
    blocks: "Iterable[Samples]", transcriber: "Transcriber"
) -> Iterator[tuple[Said, float]]:
    """The utterances in a stream of audio, each with the pause before it."""
    from edge_vla_tools.speech.voice_activity import VoiceDetector

    for utterance in VoiceDetector().utterances(blocks):
        try:
            heard = transcriber.transcribe(utterance.samples)
        except InputError as error:
            note(f"edge-vla: {error.message}")
        else:
            yield Said(heard.text, heard.doubt), utterance.pause_s
