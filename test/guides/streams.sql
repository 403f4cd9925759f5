CREATE TABLE invoice_line (bidder bigint, price numeric);
