#include "object/demangle.h"

#include <ctype.h>
#include <libiberty/demangle.h>
#include <setjmp.h>
#include <signal.h>
#include <unistd.h>

#include "base/cleanup.h"
#include "base/clock.h"

enum {
    MANGLED_LIMIT_BYTES = 8 * KIB,
    DEMANGLED_LIMIT_BYTES = 64 * KIB, /* back references let a short symbol stand for an endless name */
    TEMPLATE_COPY_LIMIT = 1 << 15,
    TIME_LIMIT_NS = 20 * MILLISECOND_NS, /* of CPU time; a real name takes microseconds */
};

struct output {
    char bytes[DEMANGLED_LIMIT_BYTES];
    size_t length;
    int options; /* libiberty's */
    sigjmp_buf give_up;
    bool timed;
    timer_t timer;
};

/* The length of one suffix such as ".isra.0" at the start of `text`, or 0. */
static size_t clone_suffix_length(const char *text)
{
    static const char *const suffixes[] = {".cold",     ".isra",       ".part",   ".constprop",  ".llvm",
                                           ".lto_priv", ".localalias", ".__uniq", ".specialized"};
    for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++) {
        if (!string_starts_with(text, suffixes[i]))
            continue;
        size_t bare_length = strlen(suffixes[i]), length = bare_length;
        while (text[length] == '.' && isdigit((unsigned char)text[length + 1]))
            length += 1 + strspn(text + length + 1, "0123456789");
        /* Without its number, "main.part" is a function in Go. */
        bool needs_number = strcmp(suffixes[i], ".cold") != 0 && strcmp(suffixes[i], ".localalias") != 0;
        return needs_number && length == bare_length ? 0 : length;
    }
    return 0;
}

bool symbol_is_clone(const char *symbol)
{
    const char *dot = strchr(symbol, '.');
    while (dot && !clone_suffix_length(dot))
        dot = strchr(dot + 1, '.');
    return dot != NULL;
}

/* A C name is an identifier, so whatever follows it is either all suffixes or a sign of another language. */
static size_t length_without_clone_suffixes(const char *symbol)
{
    size_t identifier_length = 0;
    while (isalnum((unsigned char)symbol[identifier_length]) || symbol[identifier_length] == '_')
        identifier_length++;
    const char *rest = symbol + identifier_length;
    for (size_t length; (length = clone_suffix_length(rest)) > 0;)
        rest += length;
    return identifier_length && *rest == '\0' ? identifier_length : strlen(symbol);
}

/* libiberty reserves stack for each pair of a template and a reference to a template parameter, however many. */
static bool fits_on_stack(const char *symbol)
{
    size_t templates = 0, references = 0;
    for (const char *at = symbol; *at; at++) {
        templates += at[0] == 'I';
        references += (at[0] == 'R' || at[0] == 'O') && (at[1] == 'T' || at[1] == 'S');
    }
    return templates * references <= TEMPLATE_COPY_LIMIT;
}

static void write_output(const char *bytes, size_t length, void *context)
{
    struct output *output = context;
    if (length > sizeof(output->bytes) - output->length)
        siglongjmp(output->give_up, 1);
    if (length)
        memcpy(output->bytes + output->length, bytes, length);
    output->length += length;
}

static bool run_demanglers(const char *symbol, struct output *output)
{
    /* Rust comes first, because its older scheme is also valid C++. */
    output->length = 0;
    if (rust_demangle_callback(symbol, output->options, write_output, output))
        return true;
    /* libiberty's own limit refuses any symbol above 1 KiB, which templates often pass. */
    output->length = 0;
    return fits_on_stack(symbol) &&
           cplus_demangle_v3_callback(symbol, output->options | DMGL_NO_RECURSE_LIMIT, write_output, output);
}

/*
 * Two constructs can keep libiberty busy for years before it writes a byte: a C++ pack, whose pattern it searches
 * without remembering back references, and a Rust binder, whose lifetimes it counts one by one.
 */
static bool may_stall(const char *symbol)
{
    if (symbol[1] == 'R')
        return strchr(symbol, 'G') != NULL;
    return strstr(symbol, "Dp") || strstr(symbol, "sp") || strstr(symbol, "sZ") || strstr(symbol, "sP");
}

static void handle_timer(int signal_number, siginfo_t *info, void *context)
{
    (void)signal_number, (void)context;
    if (info->si_code == SI_TIMER)
        siglongjmp(((struct output *)info->si_value.sival_ptr)->give_up, 1);
}

static bool create_timer(struct output *output)
{
    struct sigaction action = {.sa_sigaction = handle_timer, .sa_flags = SA_SIGINFO | SA_NODEFER | SA_RESTART};
    struct sigevent event = {
        .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGVTALRM, .sigev_value.sival_ptr = output};
    event._sigev_un._tid = gettid(); /* glibc has no other name for the field */
    return sigaction(SIGVTALRM, &action, NULL) == 0 &&
           timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &output->timer) == 0;
}

static bool run_within_limits(const char *symbol, struct output *output)
{
    output->timed = may_stall(symbol);
    if (output->timed && !create_timer(output))
        return false;
    if (sigsetjmp(output->give_up, 0) != 0) {
        output->length = 0;
    } else {
        if (output->timed)
            timer_settime(output->timer, 0, &(struct itimerspec){.it_value.tv_nsec = TIME_LIMIT_NS}, NULL);
        if (!run_demanglers(symbol, output))
            output->length = 0;
    }
    if (output->timed)
        timer_delete(output->timer);
    return output->length > 0;
}

static bool append_demangled(const char *symbol, int options, struct buffer *name)
{
    struct text text = text_of(symbol);
    struct output output;
    output.options = options;
    if (!symbol_is_mangled(text) || text.length > MANGLED_LIMIT_BYTES || !run_within_limits(symbol, &output))
        return false;
    buffer_append(name, output.bytes, output.length);
    return true;
}

static void append_simple(const char *symbol, struct buffer *name)
{
    if (!append_demangled(symbol, DMGL_NO_OPTS, name))
        buffer_append(name, symbol, length_without_clone_suffixes(symbol));
}

static void append_full(const char *symbol, struct buffer *name)
{
    if (!append_demangled(symbol, DMGL_PARAMS | DMGL_ANSI, name))
        buffer_append(name, symbol, strlen(symbol));
}

static void append_full_original(const char *symbol, struct buffer *name)
{
    AUTO_FREE char *original = strndup(symbol, length_without_clone_suffixes(symbol));
    if (original)
        append_full(original, name);
    name->failed |= !original;
}

static void keep_stub_suffix(void (*append)(const char *, struct buffer *), const char *symbol, struct buffer *name)
{
    const char *suffix = strrchr(symbol, '@');
    if (!suffix || strcmp(suffix, PLT_SUFFIX) != 0) {
        append(symbol, name);
        return;
    }
    AUTO_FREE char *target = strndup(symbol, (size_t)(suffix - symbol));
    if (target)
        append(target, name);
    name->failed |= !target;
    buffer_printf(name, PLT_SUFFIX);
}

void demangle(const char *symbol, struct buffer *name)
{
    keep_stub_suffix(append_simple, symbol, name);
}

void demangle_full(const char *symbol, struct buffer *name)
{
    keep_stub_suffix(append_full, symbol, name);
}

void demangle_as(enum demangle_style style, const char *symbol, struct buffer *name)
{
    if (style == DEMANGLE_NONE)
        buffer_append(name, symbol, strlen(symbol));
    else
        keep_stub_suffix(style == DEMANGLE_FULL ? append_full_original : append_simple, symbol, name);
}
