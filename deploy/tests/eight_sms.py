"""A plugin that shrinks the rehearsal's GPU, so that a case on every SM takes seconds."""

from dataclasses import replace

from tools import rehearsal

rehearsal.SM_COUNT = 8
rehearsal.POSE = replace(rehearsal.POSE, sm_count=8)
