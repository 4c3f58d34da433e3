PREFIX = /usr/local
CFLAGS = -O2 -Wall

popcount: popcount.c
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $<

install: popcount
	install -d "$(PREFIX)/bin"
	install popcount "$(PREFIX)/bin"

clean:
	rm -f popcount

.PHONY: install clean
