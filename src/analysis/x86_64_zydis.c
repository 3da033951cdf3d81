#include "analysis/x86_64_zydis.h"

#include <Zydis/Zydis.h>
#include <dlfcn.h>
#include <stdio.h>

#include "base/text.h"

struct zydis {
    void *library;
    ZydisDecoder decoder;
    ZydisFormatter formatter;
    __typeof__(ZydisDecoderDecodeFull) *decode;
    __typeof__(ZydisFormatterFormatInstruction) *format;
    __typeof__(ZydisMnemonicGetString) *mnemonic;
};

/* As near to Capstone's spelling as it goes. */
static bool set_up(struct zydis *zydis, enum assembly_syntax syntax)
{
    __typeof__(ZydisDecoderInit) *init_decoder = dlsym(zydis->library, "ZydisDecoderInit");
    __typeof__(ZydisFormatterInit) *init_formatter = dlsym(zydis->library, "ZydisFormatterInit");
    __typeof__(ZydisFormatterSetProperty) *set = dlsym(zydis->library, "ZydisFormatterSetProperty");
    zydis->decode = dlsym(zydis->library, "ZydisDecoderDecodeFull");
    zydis->format = dlsym(zydis->library, "ZydisFormatterFormatInstruction");
    zydis->mnemonic = dlsym(zydis->library, "ZydisMnemonicGetString");
    if (!zydis->mnemonic || !init_decoder || !init_formatter || !set || !zydis->decode || !zydis->format)
        return false;
    init_decoder(&zydis->decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    init_formatter(&zydis->formatter, syntax == SYNTAX_ATT ? ZYDIS_FORMATTER_STYLE_ATT : ZYDIS_FORMATTER_STYLE_INTEL);
    set(&zydis->formatter, ZYDIS_FORMATTER_PROP_FORCE_SIZE, syntax == SYNTAX_INTEL);
    set(&zydis->formatter, ZYDIS_FORMATTER_PROP_FORCE_RELATIVE_RIPREL, true);
    set(&zydis->formatter, ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, false);
    return true;
}

struct zydis *zydis_load(enum assembly_syntax syntax)
{
    char soname[32];
    snprintf(soname, sizeof(soname), "libZydis.so.%u.%u", ZYDIS_VERSION_MAJOR(ZYDIS_VERSION),
             ZYDIS_VERSION_MINOR(ZYDIS_VERSION));
    struct zydis *zydis = calloc(1, sizeof(*zydis));
    if (!zydis || ((zydis->library = dlopen(soname, RTLD_LAZY | RTLD_LOCAL)) && set_up(zydis, syntax)))
        return zydis;
    zydis_destroy(zydis);
    return NULL;
}

void zydis_destroy(struct zydis *zydis)
{
    if (zydis->library)
        dlclose(zydis->library);
    free(zydis);
}

bool zydis_put_into_words(const struct zydis *zydis, const uint8_t *bytes, uint64_t elf_vaddr,
                          struct instruction *instruction)
{
    ZydisDecodedInstruction decoded;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    char text[sizeof(instruction->operands)];
    if (!ZYAN_SUCCESS(zydis->decode(&zydis->decoder, bytes, instruction->size, &decoded, operands)) ||
        decoded.length != instruction->size ||
        !ZYAN_SUCCESS(zydis->format(&zydis->formatter, &decoded, operands, decoded.operand_count_visible, text,
                                    sizeof(text), elf_vaddr, NULL)))
        return false;
    int length = (int)strcspn(text, " ");
    snprintf(instruction->mnemonic, sizeof(instruction->mnemonic), "%.*s", length, text);
    /* In AT&T syntax it would add sizes that no assembler knows, as in "vmovupsz". */
    const char *plain = zydis->mnemonic(decoded.mnemonic);
    if (plain && string_starts_with(instruction->mnemonic, plain))
        instruction->mnemonic[strlen(plain)] = '\0';
    snprintf(instruction->operands, sizeof(instruction->operands), "%s", text + length + (text[length] != 0));
    return true;
}
