// Answers clients that are its own children, and treats any failure of epoll_wait as fatal.
#include "spin.h"
#include <sys/epoll.h>
#include <sys/socket.h>

static void client(int socket, int number) {
    // Its children's SIGCHLD would be ignored but for the tracer.
    if (fork() == 0) {
        for (int i = 0; i < 40; i++) {
            usleep(number * 300);
            if (write(socket, &i, sizeof i) < 0 || read(socket, &i, sizeof i) < 0) _exit(1);
        }
        _exit(0);
    }
    close(socket);
}

int main(void) {
    int poller = epoll_create1(0), open = 8, sum = 0;
    for (int number = 0; number < open; number++) {
        int pair[2];
        socketpair(AF_UNIX, SOCK_STREAM, 0, pair);
        epoll_ctl(poller, EPOLL_CTL_ADD, pair[0], &(struct epoll_event){EPOLLIN, {.fd = pair[0]}});
        client(pair[1], number * number);
    }
    while (open) {
        struct epoll_event event;
        int request;
        if (epoll_wait(poller, &event, 1, 60000) != 1) return perror("epoll_wait"), 1;
        if (read(event.data.fd, &request, sizeof request) > 0) {
            spin(1);
            sum += request + write(event.data.fd, &request, sizeof request);
        } else {
            epoll_ctl(poller, EPOLL_CTL_DEL, event.data.fd, NULL);
            open--;
        }
    }
    printf("%d\n", sum);
    return 3;
}
