#include "format/trace/made_up.h"

void made_up_field(struct buffer *description, const char *type, struct text name, const char *dimension, size_t offset,
                   size_t size)
{
    bool is_signed = strcmp(type, "int") == 0 || strcmp(type, "s64") == 0;
    buffer_printf(description, "\tfield:%s %.*s%s;\toffset:%zu;\tsize:%zu;\tsigned:%d;\n", type, (int)name.length,
                  name.bytes, dimension, offset, size, is_signed);
}

void made_up_begin(struct buffer *description, struct text name, uint16_t id)
{
    buffer_printf(description,
                  "name: %.*s\nID: %u\nformat:\n"
                  "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n"
                  "\tfield:unsigned char common_flags;\toffset:2;\tsize:1;\tsigned:0;\n"
                  "\tfield:unsigned char common_preempt_count;\toffset:3;\tsize:1;\tsigned:0;\n"
                  "\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n",
                  (int)name.length, name.bytes, id);
}
