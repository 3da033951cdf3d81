/* fences N: has the driver vgem make N fences. This thread waits for each, and another signals it. */
#include <fcntl.h>
#include <linux/dma-buf.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "../e2e/workloads/burn.h"

/* The kernel's interface, whose headers Debian keeps in a package of their own. */
struct dumb_buffer {
    uint32_t height, width, bits_per_pixel, flags, handle, pitch;
    uint64_t size;
};

struct exported_buffer {
    uint32_t handle, flags;
    int32_t fd;
};

struct attachment {
    uint32_t handle, is_for_writing, fence, padding;
};

struct signalling {
    uint32_t fence, flags;
};

#define CREATE_BUFFER _IOWR('d', 0xb2, struct dumb_buffer)
#define EXPORT_BUFFER _IOWR('d', 0x2d, struct exported_buffer)
#define ATTACH_FENCE _IOWR('d', 0x41, struct attachment)
#define SIGNAL_FENCE _IOW('d', 0x42, struct signalling)

static int device;

static void *signal_later(void *attachment)
{
    usleep(20000);
    REQUIRE(ioctl(device, SIGNAL_FENCE, &(struct signalling){((struct attachment *)attachment)->fence}) == 0);
    return NULL;
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 2 && (device = open("/dev/dri/card0", O_RDWR)) >= 0);
    struct dumb_buffer buffer = {.height = 16, .width = 16, .bits_per_pixel = 32};
    REQUIRE(ioctl(device, CREATE_BUFFER, &buffer) == 0);
    struct exported_buffer exported = {.handle = buffer.handle};
    REQUIRE(ioctl(device, EXPORT_BUFFER, &exported) == 0);

    for (long left = atol(argv[1]); left > 0; left--) {
        struct attachment attachment = {.handle = buffer.handle, .is_for_writing = 1};
        pthread_t signaller;
        REQUIRE(ioctl(device, ATTACH_FENCE, &attachment) == 0);
        REQUIRE(pthread_create(&signaller, NULL, signal_later, &attachment) == 0);
        REQUIRE(ioctl(exported.fd, DMA_BUF_IOCTL_SYNC, &(struct dma_buf_sync){DMA_BUF_SYNC_READ}) == 0);
        pthread_join(signaller, NULL);
    }
    return 0;
}
