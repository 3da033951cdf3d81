/* What the man pages say beyond --help. */
#pragma once

struct man_note {
    const char *commands; /* whose pages have it, with spaces between; "dwell" is dwell(1), and "*" is every page */
    const char *term;     /* NULL for a paragraph */
    const char *text;
};

struct man_section {
    const char *title;
    const struct man_note *notes; /* ended by a zeroed one */
};

extern const struct man_section man_description, man_exit_status, man_environment, man_files;
