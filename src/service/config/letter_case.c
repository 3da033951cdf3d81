#include "service/config/letter_case.h"

#include <errno.h>
#include <locale.h>
#include <wctype.h>

#include "base/utf8.h"

static bool is_ascii(struct text text)
{
    for (size_t i = 0; i < text.length; i++) {
        if (text.bytes[i] & 0x80)
            return false;
    }
    return true;
}

struct error *append_in_case(struct buffer *buffer, struct text text, enum letter_case wanted)
{
    locale_t locale = newlocale(LC_CTYPE_MASK, is_ascii(text) ? "C" : "C.UTF-8", NULL);
    if (!locale)
        return error_system(errno, "changing the case of letters outside ASCII needs the locale C.UTF-8");
    while (text.length) {
        uint32_t letter;
        size_t size = utf8_decode(text, &letter);
        if (!size)
            letter = UNICODE_REPLACEMENT;
        letter = wanted == UPPER_CASE ? towupper_l(letter, locale) : towlower_l(letter, locale);
        char bytes[UTF8_MAX_BYTES];
        buffer_append(buffer, bytes, utf8_encode(letter, bytes));
        text = text_after(text, MAX(size, 1));
    }
    freelocale(locale);
    return NULL;
}
