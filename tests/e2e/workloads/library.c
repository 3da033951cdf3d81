/* Built with different -DWORK and -DFRAME_BYTES, it has the same code addresses with other names and other rules. */
#include "burn.h"

static FRAME void WORK(long ms)
{
    char bytes[FRAME_BYTES];
    memset(bytes, 0x5a, sizeof(bytes));
    USE(bytes);
    burn(ms);
}

FRAME void library_run(long ms)
{
    WORK(ms);
}
