#include "render/doctor.h"

#include "cli/output.h"
#include "cli/reading.h"

struct doctor_settings {
    bool json;
    const char *output;
    struct string_list debug_directories;
    const char *sysroot;
};

static struct error *diagnose(struct doctor_settings *settings, const char *subject, struct diagnosis *diagnosis)
{
    struct debug_search search = {settings->debug_directories.strings.items, settings->debug_directories.strings.count,
                                  settings->sysroot};
    for (size_t i = 0; i < search.directory_count; i++)
        TRY(reading_check_directory("--debug-dir", search.directories[i]));
    if (search.sysroot)
        TRY(reading_check_directory("--sysroot", search.sysroot));

    if (!subject)
        return diagnose_machine(diagnosis);
    if (subject[0] == '\0')
        return error_new("the name of the binary is empty");
    if (subject[strspn(subject, "0123456789")] != '\0')
        return diagnose_program(diagnosis, subject, &search);
    unsigned long pid = strtoul(subject, NULL, 10);
    if (pid == 0 || pid > INT32_MAX)
        return error_new("there is no process %s", subject);
    return diagnose_process(diagnosis, (uint32_t)pid, &search);
}

static struct error *deliver(const struct doctor_settings *settings, const struct diagnosis *diagnosis)
{
    CLEANUP(output_deinit) struct output output = {0};
    TRY(output_open(&output, settings->output, false));
    CLEANUP(page_deinit) struct page page;
    page_init(&page, output.fd);
    if (settings->json)
        doctor_write_json(&page.text, diagnosis);
    else
        doctor_draw(&page, diagnosis);
    return output_deliver(&output, &page.text);
}

static int run_doctor(void *settings, size_t operand_count, char **operands)
{
    if (operand_count > 1)
        return command_fail(error_new("doctor takes one binary or pid, and '%s' is a second", operands[1]));
    CLEANUP(diagnosis_deinit) struct diagnosis diagnosis = {0};
    struct error *error = diagnose(settings, operands[0], &diagnosis);
    int status = output_status(error ? error : deliver(settings, &diagnosis));
    return status == STATUS_DONE && diagnosis_count_findings(&diagnosis) ? STATUS_FINDING : status;
}

#define FIELD(name) offsetof(struct doctor_settings, name)

static const struct command_option options[] = {
    {"json", 0, OPTION_FLAG, FIELD(json), NULL, "write JSON"},
    {"output", 'o', OPTION_STRING, FIELD(output), "OUT", "write there, not to standard output"},
    {"debug-dir", 0, OPTION_STRINGS, FIELD(debug_directories), "DIR", "look for debug files in DIR/.build-id too"},
    {"sysroot", 0, OPTION_STRING, FIELD(sysroot), "DIR", "look for debug files in DIR/usr/lib/debug too"},
    {0},
};

const struct command doctor_command = {
    .name = "doctor",
    .summary = "Say what this machine, a binary or a process allows, and how to fix what it does not",
    .usage = "[BINARY|PID] [OPTIONS]",
    .operand = "FILE",
    .examples = "dwell doctor\n"
                "dwell doctor redis-server\n"
                "dwell doctor $(pidof -s nginx) --json\n",
    .groups = (const struct option_group[]){{"Options", options}, {0}},
    .settings_bytes = sizeof(struct doctor_settings),
    .run = run_doctor,
};
