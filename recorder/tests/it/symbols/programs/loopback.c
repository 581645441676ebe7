// Preloaded into debuginfod, which has no option to listen on the loopback interface alone.
#include <arpa/inet.h>
#include <sys/syscall.h>
#include <unistd.h>

int bind(int socket, const struct sockaddr *address, socklen_t length) {
    if (address->sa_family == AF_INET) {
        struct sockaddr_in own = *(const struct sockaddr_in *)address;
        own.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
        return syscall(SYS_bind, socket, &own, length);
    }
    if (address->sa_family == AF_INET6) {
        struct sockaddr_in6 own = *(const struct sockaddr_in6 *)address;
        inet_pton(AF_INET6, "::ffff:127.0.0.1", &own.sin6_addr);
        if (syscall(SYS_bind, socket, &own, length) == 0) return 0;
        own.sin6_addr = in6addr_loopback;
        return syscall(SYS_bind, socket, &own, length);
    }
    return syscall(SYS_bind, socket, address, length);
}
