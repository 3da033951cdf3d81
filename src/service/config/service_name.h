/* Names for processes that nobody has named: the same from one run to the next, so that series stay few. */
#pragma once

#include "base/buffer.h"

/* Whether name_program() would look at the arguments. */
bool is_interpreter(const char *executable);

/* Appends the executable's name, or that of the script, module or jar among `arguments`, which end in NULs. */
void name_program(struct buffer *name, const char *executable, struct text arguments);

/* The name of a systemd service, without instance or suffix. Empty for a scope, or a unit made for one command. */
struct text name_of_service(struct text unit);

/* Appends a service's unit, without an instance that was made up for one connection or run. */
void append_lasting_unit(struct buffer *name, struct text unit);

/* A cgroup's path as far as it outlasts sessions, containers and single commands. Empty for the root. */
struct text lasting_cgroup(struct text path);
