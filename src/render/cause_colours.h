/* The colours of waits on a terminal. Causes that call for the same remedy share one, and are always named as well. */
#pragma once

#include "profile/wait.h"
#include "render/page.h"

static inline enum style cause_style(enum wait_cause cause)
{
    static const enum style styles[CAUSE_COUNT] = {
        [CAUSE_LOCK] = STYLE_CONTENDED, [CAUSE_CPU] = STYLE_WARNING,    [CAUSE_STOPPED] = STYLE_WARNING,
        [CAUSE_DISK] = STYLE_TRANSFER,  [CAUSE_FAULT] = STYLE_TRANSFER, [CAUSE_NETWORK] = STYLE_TRANSFER,
        [CAUSE_PIPE] = STYLE_TRANSFER,  [CAUSE_SLEEP] = STYLE_IDLE,     [CAUSE_POLL] = STYLE_IDLE,
        [CAUSE_CONDITION] = STYLE_IDLE, [CAUSE_CHILD] = STYLE_IDLE,     [CAUSE_OTHER] = STYLE_PLAIN,
    };
    return styles[(size_t)cause < CAUSE_COUNT ? cause : CAUSE_OTHER];
}
