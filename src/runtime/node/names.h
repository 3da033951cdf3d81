/* V8's names for its code, such as "JS:*parse /app/main.js:12:15". */
#pragma once

#include "runtime/jit/code_table.h"

/* Gives a function one name, whichever compiler made the code. */
name_splitter node_split_name;
