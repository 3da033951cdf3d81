/* From processes, in a folder that stands in for /proc, to labels. */
#include "../memory_file.h"
#include "../scratch_folder.h"
#include "service/config/md5.h"
#include "service/config/service_name.h"
#include "service/config/targets.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define TAIL "\npyroscope.write \"w\" {}\ndiscovery.process \"all\" {}\n"
#define EBPF "pyroscope.ebpf \"p\" {\nforward_to = [pyroscope.write.w.receiver]\n"
#define COPY(from, to) "rule {\nsource_labels = [\"" from "\"]\ntarget_label = \"" to "\"\n}\n"
#define UNNAMED "service_name=\"unspecified\""

enum {
    SHOP = 10,
    BOXED,
    SHELL_JOB,
    KERNEL_THREAD,
    GONE
};

static struct scratch proc;

static const char *entry(int pid, const char *name)
{
    static char path[32];
    snprintf(path, sizeof(path), "%d/%s", pid, name);
    return path;
}

/* Spaces become NULs. */
static void append_arguments(struct buffer *buffer, const char *line)
{
    for (size_t i = 0; i <= strlen(line); i++)
        buffer_append(buffer, line[i] == ' ' ? "" : &line[i], 1);
}

static void add_process(int pid, const char *exe, const char *command_line, const char *cgroups)
{
    CLEANUP(buffer_deinit) struct buffer arguments = {0};
    append_arguments(&arguments, command_line);
    assert_int_equal(symlink(exe, scratch_path(&proc, entry(pid, "exe"))), 0);
    assert_int_equal(symlink("/srv", scratch_path(&proc, entry(pid, "cwd"))), 0);
    scratch_write(&proc, entry(pid, "cmdline"), buffer_text(&arguments));
    scratch_write(&proc, entry(pid, "cgroup"), text_of(cgroups));
    scratch_write(&proc, entry(pid, "comm"), text_of("worker\n"));
    scratch_write(&proc, entry(pid, "status"), text_of("Name:\tworker\nUid:\t0\t5\t5\t5\n"));
}

static int make_proc(__attribute__((unused)) void **state)
{
    scratch_init(&proc);
    add_process(SHOP, "/opt/shop (deleted)", "shop --port 80", "1:cpu:/\n0::/system.slice/shop@eu.service\n");
    add_process(BOXED, "/bin/redis\xff", "redis", "0::/system.slice/docker-" ID ".scope\n");
    add_process(SHELL_JOB, "/usr/bin/python3.11", "python3 -u /srv/report.py",
                "0::/user.slice/user-1000.slice/session-3.scope\n");
    scratch_write(&proc, entry(KERNEL_THREAD, "comm"), text_of("kworker\n"));
    return 0;
}

static int remove_proc(__attribute__((unused)) void **state)
{
    scratch_deinit(&proc);
    return 0;
}

static struct config *parse(const char *text)
{
    CLEANUP(warnings_deinit) struct warnings warnings = {0};
    struct config *config = NULL;
    CLEANUP(memory_file_deinit) struct memory_file file = memory_file_of(text_of(text));
    assert_ok(config_load(file.path, &warnings, &config));
    return config;
}

static struct config *with_rules(const char *discovery, const char *rules)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    buffer_printf(&text,
                  EBPF "targets = discovery.relabel.r.output\n}\ndiscovery.process \"d\" {\n%s\n}\n"
                       "discovery.relabel \"r\" {\ntargets = discovery.process.d.targets\n%s\n}" TAIL,
                  discovery, rules);
    return parse(buffer_string(&text));
}

/* The labels of each choice, or the failure. Valid until the next call. */
static const char *judge(struct config *config, uint32_t pid, uint32_t parent_pid, const char *executable)
{
    static char result[1000];
    CLEANUP(config_choices_deinit) struct config_choices choices = {0};
    CLEANUP(buffer_deinit) struct buffer text = {0};
    config->targets->proc_root = proc.root;
    assert_ok(config_choose(config, pid, parent_pid, executable, &choices));
    VECTOR_EACH(choice, &choices.choices)
        label_set_describe(&text, &choice->labels);
    snprintf(result, sizeof(result), "%s%s", buffer_string(&text), choices.failure ? choices.failure->message : "");
    return result;
}

#define AUTO_CONFIG CLEANUP(config_destroy_pointer) struct config
#define assert_labels(config, pid, expected) assert_string_equal(judge(config, pid, 0, NULL), expected)

TEST(every_action_acts_as_in_prometheus)
{
    static const char *const cases[][2] = {
        {"source_labels = [\"a\", \"none\", \"b\"]\ntarget_label = \"c\"", "{a=\"Foo\", b=\"baz\", c=\"Foo;;baz\", "},
        {"source_labels = [\"b\"]\nregex = \"b(.)(.)\"\ntarget_label = \"x_${2}\"\nreplacement = \"$1!\"",
         "x_z=\"a!\"}"},
        {"source_labels = [\"b\"]\nregex = \"a\"\ntarget_label = \"a\"", "{a=\"Foo\", b=\"baz\", s"},
        {"target_label = \"a\"", "{b=\"baz\", s"},
        {"action = \"keep\"\nsource_labels = [\"a\", \"b\"]\nseparator = \"/\"\nregex = \"F.*/baz\"", "{a"},
        {"action = \"keep\"\nsource_labels = [\"a\"]\nregex = \"Fo\"", ""},
        {"action = \"drop\"\nsource_labels = [\"a\"]\nregex = \"Fo\"", "{a"},
        {"action = \"drop\"\nsource_labels = [\"none\"]\nregex = \"\"", ""},
        {"action = \"keepequal\"\nsource_labels = [\"a\"]\ntarget_label = \"b\"", ""},
        {"action = \"keepequal\"\nsource_labels = [\"a\"]\ntarget_label = \"a\"", "{a"},
        {"action = \"dropequal\"\nsource_labels = [\"a\"]\ntarget_label = \"a\"", ""},
        {"action = \"lowercase\"\nsource_labels = [\"a\"]\ntarget_label = \"b\"", "b=\"foo\""},
        {"action = \"uppercase\"\nsource_labels = [\"a\"]\ntarget_label = \"b\"", "b=\"FOO\""},
        {"action = \"hashmod\"\nsource_labels = [\"b\"]\ntarget_label = \"c\"\nmodulus = 1000", "c=\"976\""},
        {"action = \"labelmap\"\nregex = \"(a|b)\"\nreplacement = \"b$1\"", "b=\"baz\", ba=\"Foo\", bb=\"baz\", s"},
        {"action = \"labeldrop\"\nregex = \"a\"", "{b=\"baz\", s"},
        {"action = \"labelkeep\"\nregex = \"a|__process_pid__\"", "{a=\"Foo\", s"},
        {"action = \"labelkeep\"\nregex = \"a\"", ""},
        {"target_label = \"__process_pid__\"", ""},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        CLEANUP(buffer_deinit) struct buffer rules = {0};
        buffer_printf(&rules,
                      "rule {\ntarget_label = \"a\"\nreplacement = \"Foo\"\n}\n"
                      "rule {\ntarget_label = \"b\"\nreplacement = \"baz\"\n}\nrule {\n%s\n}",
                      cases[i][0]);
        AUTO_CONFIG *config = with_rules("", buffer_string(&rules));
        const char *labels = judge(config, SHOP, 0, NULL);
        if (*cases[i][1] ? !strstr(labels, cases[i][1]) : *labels)
            fail_msg("%s gave %s", cases[i][0], labels);
    }
}

TEST(md5_pads_every_length)
{
    static const struct {
        size_t length;
        const char *start;
    } cases[] = {{0, "\xd4\x1d\x8c\xd9"},
                 {55, "\xef\x17\x72\xb6"},
                 {56, "\x3b\x0c\x8a\xc7"},
                 {64, "\x01\x48\x42\xd4"},
                 {200, "\x88\x7f\x30\xb4"}};
    char text[200];
    memset(text, 'a', sizeof(text));
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        uint8_t digest[MD5_BYTES];
        md5((struct text){text, cases[i].length}, digest);
        assert_memory_equal(digest, cases[i].start, 4);
    }
}

TEST(discovery_gives_alloys_labels_and_its_own_only_by_name)
{
    const char *map = "rule {\naction = \"labelmap\"\nregex = \"__meta_process_(.*)\"\n}";
    AUTO_CONFIG *plain = with_rules("", map);
    assert_labels(plain, SHOP, "{commandline=\"shop --port 80\", cwd=\"/srv\", exe=\"/opt/shop\", " UNNAMED "}");
    assert_labels(plain, KERNEL_THREAD, "");

    AUTO_CONFIG *others = with_rules("discover_config {\nexe = false\ncwd = false\ncommandline = false\nuid = true\n"
                                     "username = true\ncgroup_path = true\n}",
                                     map);
    assert_labels(others, SHOP,
                  "{cgroup_path=\"1:cpu:/|0::/system.slice/shop@eu.service\", " UNNAMED
                  ", uid=\"0\", username=\"root\"}");

    AUTO_CONFIG *own = with_rules("", COPY("__meta_process_comm", "a") COPY("__meta_process_cgroup", "b")
                                          COPY("__meta_process_systemd_unit", "c")
                                              COPY("__meta_process_service_name", "service_name"));
    assert_labels(own, SHOP,
                  "{a=\"worker\", b=\"/system.slice/shop@eu.service\", c=\"shop@eu.service\", service_name=\"shop\"}");
}

TEST(only_what_a_rule_looks_at_is_read)
{
    AUTO_CONFIG *config = with_rules("", "rule {\naction = \"keep\"\nsource_labels = [\"__meta_process_exe\"]\n"
                                         "regex = \".*/shop\"\n}\n" COPY("__meta_process_commandline", "a"));
    for (uint32_t pid = SHOP; pid <= BOXED; pid++) {
        CLEANUP(discovered_deinit) struct discovered process;
        CLEANUP(label_set_deinit) struct label_set labels = {0};
        bool found = false;
        assert_true(discovered_init(&process, proc.root, pid, 0, NULL));
        assert_ok(selection_match(config->targets->selections.items, &process, &labels, &found));
        assert_true(found == (pid == SHOP) && process.arguments.was_read == found && !process.cgroup.was_read);
    }
}

TEST(a_process_that_has_gone_is_judged_by_what_is_left)
{
    AUTO_CONFIG *config =
        with_rules("", COPY("__meta_process_commandline", "a") COPY("__meta_process_systemd_unit", "b"));
    const char *as_exec = "{a=\"/bin/ls\", b=\"shop@eu.service\", " UNNAMED "}";
    const char *as_fork = "{a=\"shop --port 80\", b=\"shop@eu.service\", " UNNAMED "}";
    assert_string_equal(judge(config, GONE, SHOP, "/bin/ls"), as_exec);
    assert_string_equal(judge(config, SHOP, BOXED, "/bin/ls"), as_exec);
    assert_string_equal(judge(config, GONE, SHOP, NULL), as_fork);
    assert_string_equal(judge(config, SHOP, BOXED, "/shop"), as_fork);
    assert_string_equal(judge(config, GONE, GONE + 1, "/bin/ls"), "{a=\"/bin/ls\", " UNNAMED "}");
    assert_string_equal(judge(config, GONE, KERNEL_THREAD, NULL), "");

    CLEANUP(config_choices_deinit) struct config_choices forks = {0};
    assert_ok(config_choose_fork(config, GONE, SHOP, "/opt/shop", &forks));
    assert_ok(config_choose_fork(config, GONE, BOXED, "/opt/shop", &forks));
    assert_string_equal(label_set_get(&forks.choices.items[0].labels, "a"), "shop --port 80");
    assert_string_equal(label_set_get(&forks.choices.items[1].labels, "a"), "/opt/shop");
}

TEST(written_targets_match_by_pid_before_container)
{
    AUTO_CONFIG *config =
        parse(EBPF "targets_only = false\ntargets = [\n"
                   "{__process_pid__ = 10, service_name = \"early\"},\n"
                   "{__process_pid__ = 10, __meta_docker_container_name = \"late\"},\n"
                   "{__meta_kubernetes_pod_container_id = \"containerd://" ID "\",\n"
                   " __meta_kubernetes_namespace = \"n\", __meta_kubernetes_pod_container_name = \"c\"},\n"
                   "]\n}" TAIL);
    assert_labels(config, SHOP, "{service_name=\"late\"}");
    assert_labels(config, BOXED, "{service_name=\"ebpf/n/c\"}");
    assert_labels(config, SHELL_JOB, "{service_name=\"ebpf/unspecified\"}");

    AUTO_CONFIG *both =
        parse(EBPF "targets = concat(discovery.process.all.targets, [{__container_id__ = \"" ID "\", a = 1}])\n}" TAIL);
    assert_labels(both, BOXED, "{" UNNAMED "}");
}

TEST(a_joined_container_lends_its_labels)
{
    AUTO_CONFIG *config =
        with_rules("join = [{__meta_docker_container_id = \"" ID "\", __meta_process_cwd = \"/box\", team = \"t\"}]",
                   COPY("__meta_process_cwd", "a"));
    assert_labels(config, BOXED, "{a=\"/box\", " UNNAMED ", team=\"t\"}");
    assert_labels(config, SHOP, "{a=\"/srv\", " UNNAMED "}");
}

TEST(rules_before_one_writer_leave_the_others_alone)
{
    AUTO_CONFIG *config = parse("pyroscope.ebpf \"p\" {\ntargets = discovery.process.all.targets\nforward_to = "
                                "[pyroscope.write.w.receiver, pyroscope.relabel.r.receiver]\n}\n"
                                "pyroscope.relabel \"r\" {\nforward_to = [pyroscope.write.x.receiver]\n" COPY(
                                    "__process_pid__", "pid") "}\npyroscope.write \"x\" {}" TAIL);
    assert_labels(config, SHOP, "{" UNNAMED "}{pid=\"10\", " UNNAMED "}");
    assert_int_equal(config->profilers.items[1].writers.count, 1);
    assert_string_equal(config->writers.items[config->profilers.items[1].writers.items[0]].name, "x");
}

TEST(a_process_that_breaks_a_rule_is_left_with_a_cause)
{
    AUTO_CONFIG *config = with_rules(
        "", "rule {\nsource_labels = [\"__meta_process_commandline\"]\ntarget_label = \"$1\"\nreplacement = 1\n}");
    assert_labels(config, BOXED, "{redis=\"1\", " UNNAMED "}");
    assert_labels(config, SHOP,
                  "process 10 is not profiled by pyroscope.ebpf.p: a server would refuse the label name "
                  "\"shop --port 80\"");
}

TEST(the_default_labels_outlast_sessions)
{
    AUTO_CONFIG *config = NULL;
    assert_ok(config_create_default(&(struct endpoint){0}, &config));
    assert_true(*label_set_get(&config->targets->host_labels, "host"));
    label_set_deinit(&config->targets->host_labels);
    assert_labels(
        config, SHOP,
        "{cgroup=\"/system.slice/shop@eu.service\", service_name=\"shop\", systemd_unit=\"shop@eu.service\"}");
    assert_labels(config, BOXED,
                  "{cgroup=\"/system.slice\", container_id=\"0123456789ab\", service_name=\"redis\\\\xff\"}");
    assert_labels(config, SHELL_JOB, "{cgroup=\"/user.slice/user-1000.slice\", service_name=\"report\"}");

    static const char *const units[][3] = {
        {"/a.slice/sshd@3-10.0.0.1:22-10.0.0.2:51234.service", "/a.slice", "sshd@.service"},
        {"/a.slice/systemd-coredump@0-812-0.service", "/a.slice", "systemd-coredump@.service"},
        {"/postgresql@15-main.service", "/postgresql@15-main.service", "postgresql@15-main.service"},
        {"/system.slice/run-u12.service", "/system.slice", ""},
        {"/kubepods/burstable/pod5f1c2e7a-11aa/" ID, "/kubepods/burstable", ""},
        {"/../other", "", ""},
    };
    for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
        CLEANUP(buffer_deinit) struct buffer unit = {0};
        append_lasting_unit(&unit, text_of(path_base_name(units[i][0])));
        assert_true(text_equal(lasting_cgroup(text_of(units[i][0])), text_of(units[i][1])));
        assert_string_equal(buffer_string(&unit), units[i][2]);
    }
}

TEST(programs_get_names_that_last)
{
    static const char *const cases[][3] = {
        {"/usr/bin/sha256sum", "sha256sum a", "sha256sum"},
        {"/usr/sbin/NetworkManager", "", "NetworkManager"},
        {"/usr/bin/x86_64-linux-gnu-gcc-12", "", "x86_64-linux-gnu-gcc-12"},
        {"/src/target/debug/deps/parser-9f86d081884c7d65", "", "parser"},
        {"/tmp/job.aB3xQz", "", "job"},
        {"/tmp/tmpk_wqzpfa", "", "tmp"},
        {"/run/48213", "", "unnamed"},
        {"/usr/bin/python3.11", "python3 -W ignore -m http.server 80", "http.server"},
        {"/usr/bin/python3.11", "python3 -uc print(1)", "python"},
        {"/usr/bin/python3.11", "python3 /opt/venv/bin/gunicorn app:app", "gunicorn"},
        {"/usr/bin/python3.11", "python3 -Ic pass hunter2", "python"},
        {"/usr/bin/perl", "perl -0777ne login('hunter2')", "perl"},
        {"/usr/bin/bash", "bash -Eeuo pipefail backup.sh", "backup"},
        {"/usr/bin/python3.11", "", "python"},
        {"/jdk/bin/java", "java -Xmx1g -jar /srv/shop-1.4.2-SNAPSHOT.jar", "shop"},
        {"/jdk/bin/java", "java -cp a.jar:b.jar kafka.Kafka x", "kafka.Kafka"},
        {"/usr/bin/node", "node -r dotenv /srv/cart/dist/index.js", "cart"},
        {"/usr/bin/node", "node server.js", "server"},
        {"/usr/bin/node_exporter", "node_exporter a", "node_exporter"},
        {"/usr/bin/dash", "sh -ec ls", "dash"},
        {"/usr/bin/bash", "bash -euo pipefail backup.sh", "backup"},
        {"/usr/sbin/php-fpm8.2", "php-fpm: pool www", "php-fpm8.2"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        CLEANUP(buffer_deinit) struct buffer arguments = {0}, name = {0};
        append_arguments(&arguments, cases[i][1]);
        name_program(&name, cases[i][0], buffer_text(&arguments));
        assert_string_equal(buffer_string(&name), cases[i][2]);
    }
}

static bool keeps_name(struct name_quota *quota, uint64_t now_ns, size_t number)
{
    char own[32];
    snprintf(own, sizeof(own), "job%zu", number);
    struct text name = text_of(own);
    assert_ok(name_quota_apply(quota, now_ns, &name));
    return !text_equal(name, text_of(OTHER_SERVICES));
}

TEST(names_past_the_quota_share_one_until_a_place_is_free)
{
    CLEANUP(name_quota_deinit) struct name_quota quota = {0};
    for (size_t i = 0; i < 2 * NAME_QUOTA_PLACES; i++)
        assert_int_equal(keeps_name(&quota, 0, i), i < NAME_QUOTA_PLACES);
    assert_true(keeps_name(&quota, NAME_QUOTA_IDLE_NS, 0));
    assert_false(keeps_name(&quota, NAME_QUOTA_IDLE_NS, NAME_QUOTA_PLACES));
    assert_true(keeps_name(&quota, 2 * NAME_QUOTA_IDLE_NS, NAME_QUOTA_PLACES));
    assert_int_equal(quota.last_uses.count, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_action_acts_as_in_prometheus),
        cmocka_unit_test(md5_pads_every_length),
        cmocka_unit_test(names_past_the_quota_share_one_until_a_place_is_free),
        cmocka_unit_test(discovery_gives_alloys_labels_and_its_own_only_by_name),
        cmocka_unit_test(only_what_a_rule_looks_at_is_read),
        cmocka_unit_test(a_process_that_has_gone_is_judged_by_what_is_left),
        cmocka_unit_test(written_targets_match_by_pid_before_container),
        cmocka_unit_test(a_joined_container_lends_its_labels),
        cmocka_unit_test(rules_before_one_writer_leave_the_others_alone),
        cmocka_unit_test(a_process_that_breaks_a_rule_is_left_with_a_cause),
        cmocka_unit_test(the_default_labels_outlast_sessions),
        cmocka_unit_test(programs_get_names_that_last),
    };
    return cmocka_run_group_tests(tests, make_proc, remove_proc);
}
