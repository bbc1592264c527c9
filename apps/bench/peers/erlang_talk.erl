%% The ring, Skynet and Savina's programs, in one node. Prints a line a sample.
-module(erlang_talk).
-export([main/1, ponger/0, ping_pong/2]).

-define(LONG_QUEUE, {message_queue_data, off_heap}).

main([ring]) -> measure(ring, 1000000, 7, fun(Out) -> ring(Out, 100, 1000000) end, 100, 1000000);
main([skynet]) ->
    measure(skynet, 111111, 7, fun(Out) -> spawn(fun() -> skynet(Out, 0, 100000) end) end, 1, 4999950000);
main([savina]) ->
    [measure(Name, 1, 3, Start, Reports, Sum) || {Name, Start, Reports, Sum} <- [
        {ping_pong, fun(Out) -> ping_pong(Out, node()) end, 1, 40000},
        {counting, fun counting/1, 1, 1000000},
        {fork_join, fun fork_join/1, 60, 600000},
        {chameneos, fun chameneos/1, 100, 400000},
        {big, fun big/1, 120, 2400000},
        {philosophers, fun philosophers/1, 20, 200000},
        {banking, fun banking/1, 50000, 50000},
        {sieve, fun sieve/1, 1, 9592}]].

%% Start is given the process that adds up the reports. The first run is to warm up.
measure(Name, Amount, Samples, Start, Reports, Sum) ->
    Run = fun() ->
        {Microseconds, Sum} = timer:tc(fun() -> Start(self()), gather(Reports, 0) end),
        Amount / Microseconds * 1.0e6
    end,
    Run(),
    [io:format("sample ~s ~f~n", [Name, Run()]) || _ <- lists:seq(1, Samples)].

gather(0, Sum) -> Sum;
gather(Missing, Sum) -> receive Amount -> gather(Missing - 1, Sum + Amount) after 30000 -> lost end.

repeat(0, _) -> ok;
repeat(Times, Action) -> Action(), repeat(Times - 1, Action).

draw(Seed, Limit) -> Next = (Seed * 1309 + 13849) band 65535, {Next rem Limit, Next}.

ring(Out, Size, Hops) ->
    All = [spawn(fun() -> receive {link, Next} -> member(Out, Next, 0) end end) || _ <- lists:seq(1, Size)],
    [Each ! {link, Next} || {Each, Next} <- lists:zip(All, tl(All) ++ [hd(All)])],
    hd(All) ! Hops.

member(Out, Next, Visits) ->
    receive
        stop -> Next ! stop, Out ! Visits;
        1 -> Next ! stop, Out ! Visits + 1;
        Left -> Next ! Left - 1, member(Out, Next, Visits + 1)
    end.

skynet(Parent, First, 1) -> Parent ! First;
skynet(Parent, First, Leaves) ->
    Self = self(),
    Each = Leaves div 10,
    [spawn(fun() -> skynet(Self, First + I * Each, Each) end) || I <- lists:seq(0, 9)],
    Parent ! gather(10, 0).

ping_pong(Out, Node) ->
    Ponger = spawn(Node, ?MODULE, ponger, []),
    spawn(fun() ->
        repeat(40000, fun() -> Ponger ! self(), receive pong -> ok end end),
        Ponger ! stop,
        Out ! 40000
    end).

ponger() -> receive stop -> ok; From -> From ! pong, ponger() end.

counting(Out) ->
    Counter = spawn_opt(fun() -> count(Out, 0) end, [?LONG_QUEUE]),
    repeat(1000000, fun() -> Counter ! increment end),
    Counter ! report.

count(Out, Count) -> receive increment -> count(Out, Count + 1); report -> Out ! Count end.

fork_join(Out) ->
    Work = fun() -> receive Angle -> true = math:sin(Angle) * math:sin(Angle) > 0 end end,
    Forks = [spawn(fun() -> repeat(10000, Work), Out ! 10000 end) || _ <- lists:seq(1, 60)],
    repeat(10000, fun() -> [Each ! 37.2 || Each <- Forks] end).

chameneos(Out) ->
    Mall = spawn(fun() -> mall(200000) end),
    [spawn(fun() -> chameneo(Out, Mall, I rem 3, 0) end) || I <- lists:seq(0, 99)].

mall(0) -> repeat(100, fun() -> receive {_, Who} -> Who ! leave end end);
mall(Left) -> receive {_, Waiting} -> receive Other -> Waiting ! Other, mall(Left - 1) end end.

chameneo(Out, Mall, Colour, Meetings) ->
    Mall ! {Colour, self()},
    receive
        leave -> Out ! Meetings;
        {Theirs, Other} ->
            Next = if Theirs =:= Colour -> Colour; true -> 3 - Colour - Theirs end,
            Other ! Next,
            chameneo(Out, Mall, Next, Meetings + 1);
        Next -> chameneo(Out, Mall, Next, Meetings + 1)
    end.

big(Out) ->
    All = [spawn(fun() -> receive {all, Others} -> neighbour(Out, Others, Seed, 0) end end)
           || Seed <- lists:seq(0, 119)],
    [Each ! Message || Message <- [{all, list_to_tuple(All)}, pong], Each <- All].

neighbour(Out, All, Seed, Pings) ->
    receive
        pong when Pings =:= 20000 -> Out ! Pings, neighbour(Out, All, Seed, Pings);
        pong ->
            {Place, Next} = draw(Seed, 120),
            element(Place + 1, All) ! self(),
            neighbour(Out, All, Next, Pings + 1);
        From -> From ! pong, neighbour(Out, All, Seed, Pings)
    end.

philosophers(Out) ->
    Table = spawn(fun() -> arbiter(0) end),
    [spawn(fun() -> philosopher(Out, Table, (1 bsl Seat) bor (1 bsl ((Seat + 1) rem 20)), 0) end)
     || Seat <- lists:seq(0, 19)].

%% Each fork is a bit.
arbiter(Taken) ->
    receive
        {Forks, Who} when Forks band Taken =:= 0 -> Who ! eat, arbiter(Taken bor Forks);
        {_, Who} -> Who ! denied, arbiter(Taken);
        Forks -> arbiter(Taken bxor Forks)
    end.

philosopher(Out, _, _, 10000) -> Out ! 10000;
philosopher(Out, Table, Forks, Meals) ->
    Table ! {Forks, self()},
    receive
        denied -> philosopher(Out, Table, Forks, Meals);
        eat -> Table ! Forks, philosopher(Out, Table, Forks, Meals + 1)
    end.

banking(Out) ->
    Accounts = list_to_tuple([spawn(fun() -> account(Out, 0) end) || _ <- lists:seq(1, 1000)]),
    lists:foldl(fun(Amount, Seed) ->
        {From, Second} = draw(Seed, 800),
        {Gap, Third} = draw(Second, 999 - From),
        element(From + 1, Accounts) ! {transfer, Amount, element(From + 2 + Gap, Accounts)},
        Third
    end, 1, lists:seq(0, 49999)).

account(Out, Balance) ->
    receive
        {deposit, Amount, From, Tag} -> From ! Tag, account(Out, Balance + Amount);
        {transfer, Amount, To} ->
            Tag = make_ref(),
            To ! {deposit, Amount, self(), Tag},
            receive Tag -> Out ! 1 end,
            account(Out, Balance - Amount)
    end.

sieve(Out) ->
    First = spawn_opt(fun() -> collect(Out, [2], 1) end, [?LONG_QUEUE]),
    [First ! Number || Number <- lists:seq(3, 99999, 2)],
    First ! {finish, 0}.

collect(Out, Primes, 1000) ->
    filter(Primes, spawn_opt(fun() -> collect(Out, [], 0) end, [?LONG_QUEUE]));
collect(Out, Primes, Count) ->
    receive
        {finish, Found} -> Out ! Found + Count;
        Number ->
            case is_coprime(Number, Primes) of
                true -> collect(Out, Primes ++ [Number], Count + 1);
                false -> collect(Out, Primes, Count)
            end
    end.

filter(Primes, Next) ->
    receive
        {finish, Found} -> Next ! {finish, Found + 1000};
        Number -> is_coprime(Number, Primes) andalso (Next ! Number), filter(Primes, Next)
    end.

is_coprime(_, []) -> true;
is_coprime(Number, [Prime | Rest]) -> Number rem Prime =/= 0 andalso is_coprime(Number, Rest).
