"""What a provider cannot do for the conversation, as `session.started` reports it."""

from antiphon.ports.provider import SessionInfo


def gaps(info: SessionInfo, *, has_speaker: bool) -> list[str]:
    features = info.features
    lacking = {
        "turn_control": info.turn_control == "provider",
        "unheard_context": not (features.stateless or features.truncate or features.delete_item),
        "late_transcripts": not (features.stateless or features.speech_boundaries),
        "exact_speech": not (features.verbatim or has_speaker),
    }
    return [gap for gap, lacks in lacking.items() if lacks]
