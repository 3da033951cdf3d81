/* kernel_code MS SCENARIO...: spends MS milliseconds in kernel code that is not part of the kernel's image. */
#include <linux/bpf.h>
#include <linux/if_alg.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "burn.h"

FRAME void in_module(long ms)
{
    static char bytes[64 * 1024];
    struct sockaddr_alg address = {.salg_family = AF_ALG, .salg_type = "hash", .salg_name = "wp512"};
    int algorithm = socket(AF_ALG, SOCK_SEQPACKET, 0);
    REQUIRE(bind(algorithm, (struct sockaddr *)&address, sizeof(address)) == 0);
    int hash = accept(algorithm, NULL, NULL);
    FOR_CPU_MS(ms)
        REQUIRE(write(hash, bytes, sizeof(bytes)) > 0);
}

FRAME void in_bpf_program(long ms)
{
    const struct bpf_insn code[] = {
        {.code = BPF_ALU64 | BPF_MOV | BPF_K, .imm = 1000}, /* r0 = 1000 */
        {.code = BPF_ALU64 | BPF_SUB | BPF_K, .imm = 1},    /* r0 -= 1 */
        {.code = BPF_JMP | BPF_JNE | BPF_K, .off = -2},     /* again, unless r0 == 0 */
        {.code = BPF_JMP | BPF_EXIT},
    };
    static union bpf_attr load = {.prog_type = BPF_PROG_TYPE_SOCKET_FILTER, .prog_name = "count_down"}, run;
    load.insns = (uintptr_t)code;
    load.insn_cnt = sizeof(code) / sizeof(code[0]);
    load.license = (uintptr_t) "Apache-2.0";
    int program = syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof(load));
    REQUIRE(program >= 0);

    static char packet[64];
    run.test.prog_fd = program;
    run.test.data_in = (uintptr_t)packet;
    run.test.data_size_in = sizeof(packet);
    run.test.repeat = 1000;
    FOR_CPU_MS(ms)
        REQUIRE(syscall(SYS_bpf, BPF_PROG_TEST_RUN, &run, sizeof(run)) == 0);
}

FRAME int main(int argc, char **argv)
{
    const struct scenario scenarios[] = {SCENARIO(in_module), SCENARIO(in_bpf_program), {0}};
    REQUIRE(argc > 2);
    return run_scenarios(scenarios, argv);
}
